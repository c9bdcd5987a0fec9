"""One module for each rule id, and their registry. The folders hold what several rules share."""
