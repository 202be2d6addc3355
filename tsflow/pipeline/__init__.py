"""Plans an experiment as steps and carries them out."""
