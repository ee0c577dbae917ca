"""How the gate's rules share the 5% of builds that an unchanged agent may fail."""

CASE_ALPHA = 0.01
# The test of the means. Where a second pass may follow, the first look gets only a little of it.
MEAN_ALPHA, FIRST_LOOK_ALPHA = 0.04, 0.005
# Limits on cost, tokens and latency take theirs from that of the means.
USAGE_ALPHA = 0.005
# Only under pytest-rerunfailures. Counts are whole, so the tests above never use all of theirs.
RETRY_ALPHA = 0.002

# For a test that shows no noise at all. The other rules can then hardly fail it by chance.
REPEATABLE_ALPHA = 0.025

# A drop that noise gives more often than this is not worth a second pass. A shard sees only its
# part of a broad drop.
DOUBT_ALPHA, SHARD_DOUBT_ALPHA = 0.18, 0.35
