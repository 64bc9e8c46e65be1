"""The HTML report and the folder of results."""
