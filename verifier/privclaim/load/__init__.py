"""Files into models, with a position for every problem."""
