"""The operator: equation 2 is in `tim_gan`, 3 and 4 in `heads`, 5 in `where`, 6 to 11 in `how`."""
