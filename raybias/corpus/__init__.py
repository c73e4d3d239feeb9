"""Documents, their sentences, and questions that know which sentence answers them."""
