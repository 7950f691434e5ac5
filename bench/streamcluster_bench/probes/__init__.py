"""What the brokers and the generator use, and the machine that they run on."""
