import io.aeron.ExclusivePublication;
import io.aeron.Subscription;
import io.aeron.archive.Archive;
import io.aeron.archive.ArchiveThreadingMode;
import io.aeron.archive.client.AeronArchive;
import io.aeron.archive.codecs.SourceLocation;
import io.aeron.archive.status.RecordingPos;
import org.agrona.concurrent.YieldingIdleStrategy;
import org.agrona.concurrent.status.CountersReader;

/** Aeron through its archive: the receiver follows a replay of the recording, never the live stream. */
public final class AeronRecorded extends AeronIpc {
    private static final String CONTROL = "aeron:ipc?term-length=64k";
    private static final int REPLAY_STREAM_OFFSET = 100;
    private static final int SYNC_DATA_AND_METADATA = 2;

    private final Archive archive;
    private final AeronArchive client;
    private volatile boolean isClosing;

    public AeronRecorded(Setup setup) {
        super(setup);
        int syncLevel = setup.flush() ? SYNC_DATA_AND_METADATA : 0;
        archive = Archive.launch(new Archive.Context()
                .aeronDirectoryName(aeron.context().aeronDirectoryName())
                .archiveDir(setup.disk().toFile())
                .fileSyncLevel(syncLevel)
                .catalogFileSyncLevel(syncLevel)
                .threadingMode(ArchiveThreadingMode.SHARED)
                .idleStrategySupplier(YieldingIdleStrategy::new)
                .controlChannelEnabled(false)
                .recordingEventsEnabled(false)
                .localControlChannel(CONTROL)
                .replicationChannel(CONTROL)
                .archiveClientContext(new AeronArchive.Context().controlResponseChannel(CONTROL))
                .connectTimeoutNs(PATIENCE_NANOS)
                .errorHandler(error -> {
                    if (!isClosing) {
                        Helper.fail(error);
                    }
                }));
        client = AeronArchive.connect(new AeronArchive.Context()
                .aeron(aeron)
                .controlRequestChannel(CONTROL)
                .controlResponseChannel(CONTROL)
                .messageTimeoutNs(PATIENCE_NANOS));
    }

    @Override
    Subscription subscribe(ExclusivePublication publication) throws InterruptedException {
        client.startRecording(CHANNEL, publication.streamId(), SourceLocation.LOCAL);
        await(() -> counterOf(publication) != CountersReader.NULL_COUNTER_ID, "a recording to start");
        long recording = RecordingPos.getRecordingId(aeron.countersReader(), counterOf(publication));
        return client.replay(recording, 0, Long.MAX_VALUE, CHANNEL, publication.streamId() + REPLAY_STREAM_OFFSET);
    }

    private int counterOf(ExclusivePublication publication) {
        return RecordingPos.findCounterIdBySession(aeron.countersReader(), publication.sessionId(), client.archiveId());
    }

    @Override
    public void close() {
        isClosing = true;
        client.close();
        archive.close();
        super.close();
    }
}
