unit_environment = {'CMOCKA_MESSAGE_OUTPUT': 'TAP'}

subdir('unit/decoder')
subdir('unit/symbols')
subdir('unit/perfdata')
subdir('unit/syscalls')
subdir('unit/record')
subdir('unit/timeline')
subdir('unit/flow')
subdir('unit/view')
subdir('device')
subdir('e2e')
subdir('qemu')
subdir('fuzz')
