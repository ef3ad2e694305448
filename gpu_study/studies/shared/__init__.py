"""Work and test data that several studies use."""
