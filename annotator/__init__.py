"""The Dissensus web app, its workers and its command line."""
