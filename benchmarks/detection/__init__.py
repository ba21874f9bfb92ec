"""How many injected faults are found, and how many alarms healthy data raises."""
