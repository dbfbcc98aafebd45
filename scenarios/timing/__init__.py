"""Each timing rule of the model, once. Only the checker and the CP-SAT model restate them."""
