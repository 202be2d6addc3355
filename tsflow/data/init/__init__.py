"""What `tsflow init` guesses and writes, beyond what a run may infer."""
