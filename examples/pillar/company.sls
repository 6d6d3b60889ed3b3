company: Example Shop
