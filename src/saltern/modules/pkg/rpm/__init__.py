"""The provider for Red Hat and its relatives."""
