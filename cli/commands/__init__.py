"""The commands: what each takes, which operations it calls, what it prints, and how it exits."""
