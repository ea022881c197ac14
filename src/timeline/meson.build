timeline = declare_dependency(include_directories: includes, dependencies: glib)
