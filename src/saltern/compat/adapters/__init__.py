"""What `salt.*` names need where Saltern has nothing of the same shape. `names` lists them."""
