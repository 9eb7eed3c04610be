"""Old names, until their last users have moved."""

from enhkit.models.references import References

Truth = References
