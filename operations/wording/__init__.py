"""Events, failures and figures in words, alike in every front end."""
