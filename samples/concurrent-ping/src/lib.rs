//! The ping grain, with a silo and a client that call it over TCP.
