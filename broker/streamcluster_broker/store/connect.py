"""Opens the store that the settings name, without importing the others."""

from streamcluster_broker.settings import BrokerSettings, EtcdStoreSettings, SqliteStoreSettings
from streamcluster_broker.store.base import Store


def open_store(settings: BrokerSettings) -> Store:
    store = settings.store
    if isinstance(store, SqliteStoreSettings):
        from streamcluster_broker.store.sqlite import SqliteStore

        return SqliteStore(store.path)
    if isinstance(store, EtcdStoreSettings):
        from streamcluster_broker.store.etcd import EtcdStore

        return EtcdStore(store)
    from streamcluster_broker.store.kubernetes import KubernetesStore

    return KubernetesStore(store.namespace, store.name)
