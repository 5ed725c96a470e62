"""Tools to judge a replication: compare, correlate and ratings."""
