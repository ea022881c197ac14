perfdata_uses = [glib, libtraceevent, libzstd]
perfdata = declare_dependency(
  include_directories: includes,
  dependencies: glib,
  link_with: static_library('perfdata',
    'attrs.c',
    'feed.c',
    'file.c',
    'metadata.c',
    'reader.c',
    'record.c',
    'saved_files.c',
    'scan.c',
    'syscall_layout.c',
    'writer.c',
    'writer_features.c',
    'writer_records.c',
    include_directories: includes,
    dependencies: perfdata_uses))
