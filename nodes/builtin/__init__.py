"""The nodes that come with Mulligan. The catalog imports each module when one of its nodes is asked for."""
