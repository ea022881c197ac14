/* What self_test_calls.S shares with C. */
#pragma once

/* The sequence's one syscall is lseek(-1, SELF_TEST_OFFSET, SEEK_SET), which fails. */
#define SELF_TEST_OFFSET 4711

#ifndef __ASSEMBLER__
void ptflow_test(void);
#endif
