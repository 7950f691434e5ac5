"""Who a client is: SASL, client certificates, and the users that they are checked against."""
