"""How the leader takes its workers through a step, and a run through its steps."""
