ncurses = dependency('ncursesw', required: get_option('ncurses'), include_type: 'system')

browse = declare_dependency(
  dependencies: view,
  link_with: static_library('browse',
    'browser.c',
    'hiding.c',
    'navigation.c',
    'outline.c',
    'pane.c',
    'runs.c',
    'words.c',
    ncurses.found() ? ['drawing.c', 'terminal.c'] : 'terminal_absent.c',
    dependencies: [view, ncurses]))

# Not linked; built so that it keeps up with the header.
if ncurses.found()
  static_library('terminal_absent', 'terminal_absent.c', dependencies: view)
endif
