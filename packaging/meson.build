# What is installed beside the program. Man pages and completions are made from its --help.
data_folder = get_option('datadir')
manual_folder = data_folder / 'doc/ptflow'
install_data('../README.md', '../LICENSE', install_dir: manual_folder)
install_subdir('../docs', install_dir: manual_folder)

if not meson.can_run_host_binaries()
  warning('no man pages or completions, since the ptflow built here cannot run here')
  subdir_done()
endif

generate = [find_program('python3'), '-B', '@INPUT@', ptflow]
pages = ['ptflow.1']
foreach subcommand : ['browse', 'diff', 'doctor', 'export', 'info', 'record', 'report', 'show']
  pages += 'ptflow-@0@.1'.format(subcommand)
endforeach

custom_target('man-pages',
  input: 'man_pages.py',
  output: pages,
  command: [generate, meson.project_version(), get_option('prefix') / manual_folder, '@OUTPUT@'],
  depend_files: files('help_text.py', 'ptflow.man'),
  install: true,
  install_dir: get_option('mandir') / 'man1')

custom_target('completions',
  input: 'completions.py',
  output: ['ptflow', '_ptflow'],
  command: [generate, '@OUTPUT@'],
  depend_files: files('help_text.py', 'completion.bash', 'completion.zsh'),
  install: true,
  install_dir: [data_folder / 'bash-completion/completions', data_folder / 'zsh/site-functions'])
