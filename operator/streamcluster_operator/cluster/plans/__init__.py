"""The planners that `decide` asks. Each is pure, and checks all that its own step needs."""
