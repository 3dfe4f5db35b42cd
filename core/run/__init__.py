"""The state of a run, how events fold into it, and the rules that decide what happens next."""
