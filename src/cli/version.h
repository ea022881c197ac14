#pragma once

/* Prints what a bug report needs: the versions of ptflow and libipt, and the optional parts. */
void version_print(void);
