"""What real jobs need around the agents: processes, logs, the state folder; and the simulated clock."""
