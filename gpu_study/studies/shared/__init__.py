"""The work, test data and wording that several studies use."""
