"""What the brokers carry out once they are told: addresses, size, racks, settings and format."""

from streamcluster_broker.config.broker import live_settings
from streamcluster_broker.status import Intent
from streamcluster_operator.cluster.observed import Action, Observed, Step, wait
from streamcluster_operator.cluster.plans.roll import due
from streamcluster_operator.resources.cluster import ClusterSpec


def set_addresses(_spec: ClusterSpec, observed: Observed) -> Step | None:
    wanted, recorded = observed.directions.addresses, observed.recorded_addresses
    if observed.view is None or wanted == recorded:
        return None
    changed = sorted(name for name in wanted | recorded if wanted.get(name) != recorded.get(name))
    message = f"telling the brokers their addresses on {', '.join(changed)}"
    return Step(Action.SET_INTENT, "SettingAddresses", message, intent=Intent(addresses=wanted))


def await_addresses(_spec: ClusterSpec, observed: Observed) -> Step | None:
    if not (awaited := observed.directions.awaited):
        return None
    return wait("WaitingForAddress", f"listener {awaited[0].listener}: {awaited[0].message}")


def _brokers_to_fill(spec: ClusterSpec, observed: Observed, told: int | None) -> int:
    """A new broker gets no partition while the clients of some listener cannot reach it."""
    if told is None:
        return spec.brokers
    awaited = (each.broker for each in observed.directions.awaited if each.broker is not None)
    return min([spec.brokers, *(broker for broker in awaited if broker >= told)])


def set_layout(spec: ClusterSpec, observed: Observed) -> Step | None:
    if observed.view is None:
        return None
    recorded = observed.view.intent
    known = recorded.racks or {}
    # A broker keeps its rack while it has no node, or its partitions would move at each restart.
    zones = {each.id: each.zone if each.placed else known.get(each.id) for each in observed.brokers}
    racks = {broker: zone for broker, zone in zones.items() if zone}
    count = _brokers_to_fill(spec, observed, recorded.brokers)
    if (recorded.brokers, known) == (count, racks):
        return None
    message = f"spreading partitions over {count} broker(s)"
    if racks:
        message += f" in {', '.join(sorted(set(racks.values())))}"
    reason = "SettingLayout" if recorded.brokers in (None, count) else "Scaling"
    return Step(Action.SET_INTENT, reason, message, intent=Intent(brokers=count, racks=racks))


def set_settings(spec: ClusterSpec, observed: Observed) -> Step | None:
    wanted = live_settings(spec.broker_config())
    if observed.view is None or observed.view.intent.settings == wanted:
        return None
    recorded = observed.view.intent.settings or {}
    changed = sorted(name for name in wanted | recorded if wanted.get(name) != recorded.get(name))
    message = f"setting {', '.join(changed) or 'the defaults'} without a restart"
    return Step(Action.SET_INTENT, "Reconfiguring", message, intent=Intent(settings=wanted))


def raise_format(spec: ClusterSpec, observed: Observed) -> Step | None:
    """There is no way back from this, so it waits until every broker runs well on the spec."""
    view, wanted = observed.view, spec.metadata_format
    if view is None or wanted is None or wanted <= view.format:
        return None
    if due(observed) or not all(each.ready and each.live for each in observed.brokers):
        return None
    for broker in (*observed.brokers, *observed.departed):
        if broker.view and broker.view.max_format < wanted:
            return wait(
                "FormatNotSupported",
                f"metadataFormat is {wanted}, but {broker.name} supports at most "
                f"{broker.view.max_format}; set a newer image",
            )
    message = f"raising the metadata's format from {view.format} to {wanted}"
    return Step(Action.SET_INTENT, "RaisingFormat", message, intent=Intent(format=wanted))
