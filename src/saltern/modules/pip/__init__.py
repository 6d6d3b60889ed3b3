"""Python packages, through `pip`."""
