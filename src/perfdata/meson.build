perfdata_sources = files()
perfdata_sources += files('writer.c', 'writer_features.c', 'writer_records.c')
perfdata_library = static_library('perfdata', perfdata_sources,
  include_directories: includes, dependencies: glib)
perfdata = declare_dependency(link_with: perfdata_library, include_directories: includes,
  dependencies: glib)
