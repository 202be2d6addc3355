"""What a cell says: numbers, dates and times in their many spellings."""
