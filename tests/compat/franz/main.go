// The franz-go client, taking the orders that clients.py describes. The argument is BOOTSTRAP.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

var (
	background = context.Background()
	members    = map[string]*kgo.Client{}
	copiers    = map[string]*kgo.GroupTransactSession{}
	codecs     = map[string]kgo.CompressionCodec{
		"gzip":   kgo.GzipCompression(),
		"snappy": kgo.SnappyCompression(),
		"lz4":    kgo.Lz4Compression(),
		"zstd":   kgo.ZstdCompression(),
	}
)

func main() {
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 1<<24)
	for lines.Scan() {
		answer, err := obey(strings.Split(lines.Text(), "\t"))
		if err != nil {
			fmt.Printf("%q\n", err)
		} else {
			fmt.Println(strings.Join(append([]string{"ok"}, answer...), "\t"))
		}
	}
}

func obey(words []string) (answer []string, err error) {
	switch name := words[1]; words[0] {
	case "produce":
		err = produce(name, words[2], words[3], words[4:])
	case "join":
		members[name], err = kgo.NewClient(inGroup(words[2], words[3])...)
	case "join_to_copy":
		options := append(inGroup(words[2], words[3]), kgo.TransactionalID(words[2]))
		copiers[name], err = kgo.NewGroupTransactSession(options...)
	case "poll":
		answer, err = poll(members[name])
	case "copy":
		err = copyTo(copiers[name], words[2], words[3], words[4])
	case "leave":
		if copier, found := copiers[name]; found {
			copier.Close()
		} else {
			err = members[name].CommitUncommittedOffsets(background)
			members[name].Close()
		}
		delete(copiers, name)
		delete(members, name)
	default:
		err = errors.New("unknown order")
	}
	return answer, err
}

func with(options ...kgo.Opt) []kgo.Opt {
	return append(options,
		kgo.SeedBrokers(strings.Split(os.Args[1], ",")...),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.WithLogger(kgo.BasicLogger(os.Stderr, kgo.LogLevelWarn, nil)))
}

func inGroup(topic, protocol string) []kgo.Opt {
	options := with(
		kgo.ConsumerGroup(topic),
		kgo.ConsumeTopics(topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.FetchMaxWait(100*time.Millisecond),
		kgo.HeartbeatInterval(100*time.Millisecond))
	if protocol == "consumer" {
		options = append(options, kgo.ServerSideBalancer())
	}
	return options
}

func produce(topic, partitionCount, codec string, values []string) error {
	partitions, err := strconv.Atoi(partitionCount)
	if err != nil {
		return err
	}
	client, err := kgo.NewClient(with(kgo.ProducerBatchCompression(codecs[codec]))...)
	if err != nil {
		return err
	}
	defer client.Close()
	var records []*kgo.Record
	for number, value := range values {
		partition := int32(number % partitions)
		records = append(records, &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)})
	}
	return client.ProduceSync(background, records...).FirstErr()
}

func poll(member *kgo.Client) (values []string, err error) {
	briefly, cancel := context.WithTimeout(background, 20*time.Millisecond)
	defer cancel()
	fetches := member.PollFetches(briefly)
	if err := fetches.Err(); err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return nil, err
	}
	for _, record := range fetches.Records() {
		values = append(values, string(record.Value))
	}
	return values, nil
}

// The session itself commits the offsets in the transaction, and goes back after an abort.
func copyTo(copier *kgo.GroupTransactSession, target, recordCount, ending string) error {
	count, err := strconv.Atoi(recordCount)
	if err != nil {
		return err
	}
	var copies []*kgo.Record
	for len(copies) < count {
		fetches := copier.PollFetches(background)
		if err := fetches.Err(); err != nil {
			return err
		}
		for _, record := range fetches.Records() {
			value := []byte(ending + "-" + string(record.Value))
			copies = append(copies, &kgo.Record{Topic: target, Partition: record.Partition, Value: value})
		}
	}
	if err := copier.Begin(); err != nil {
		return err
	}
	if err := copier.ProduceSync(background, copies...).FirstErr(); err != nil {
		return err
	}
	committed, err := copier.End(background, ending == "commit")
	if err == nil && committed != (ending == "commit") {
		return errors.New("the session aborted the transaction")
	}
	return err
}
