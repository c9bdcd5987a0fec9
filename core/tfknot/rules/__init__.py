"""One file for each rule: evidence in, findings out."""
