"""Reading other resolvers' settings as a bundle. Each importer is a function from a file to a Migration."""
