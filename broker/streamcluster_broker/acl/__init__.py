"""Authorization: what the ACLs allow, and the guards that hold every request to it."""
