"""What is generated from the models: JSON Schemas, CRDs and the reference pages."""
