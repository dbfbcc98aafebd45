"""The scenarios that ship with Bidspan, each a JSON file beside this one."""
