"""From options to stored records: planning, rounds, workers, timing and checking."""
