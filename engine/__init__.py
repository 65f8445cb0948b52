"""The methods, each written once over the kernels. Nothing here prints or parses flags."""
