"""What every topic builds on: the scope, sampling weights, references and table parts."""
