"""`synrank proxy`: reranks searches on a cluster's own indices and passes everything else through."""
