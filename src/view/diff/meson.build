diff = declare_dependency(
  dependencies: view,
  link_with: static_library('diff',
    'findings.c',
    'joint_tree.c',
    'node_words.c',
    'print_jsonl.c',
    'print_text.c',
    'run_reader.c',
    'syscall_key.c',
    dependencies: view))
