"""The bugs of Triton's releases that are known, and how a finding is recognised as one of them."""
