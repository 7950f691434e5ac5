"""The broker: log, replication, controller, coordinators and listeners."""
