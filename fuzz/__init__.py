"""Mutating models of our own, to find any outcome but a result or an `ngimport.Error`."""
