"""`--cluster`: runs a sweep on a cluster's head from another machine, over SSH."""
