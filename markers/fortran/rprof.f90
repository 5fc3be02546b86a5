! Marks regions of a program for the rprof roofline profiler. Compile this file with the program.
!
!   use rprof
!   call rprof_begin("solve")
!   ...
!   call rprof_end("solve")
!
! Trailing blanks are no part of a name. Regions may nest, overlap, recurse and repeat. One that is
! opened on the main thread covers all the threads of its process; any other covers the thread that
! opened it. Without rprof, a marker tests one variable. It needs Fortran 2008 and 64-bit Linux.
!
! SPDX-License-Identifier: MIT OR Apache-2.0
module rprof
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: rprof_begin, rprof_end

  ! What follows finds rprof's runtime just as rprof.h does.
  integer(c_int), parameter :: op_begin = 1, op_end = 2, op_exit = 3, op_join = 4
  integer(c_intptr_t), parameter :: absent = 0, not_sought = -1

  ! The hook's address. It is one word, so threads may race to set it.
  integer(c_intptr_t), volatile, save :: hook_address = not_sought

  abstract interface
    subroutine hook_type(operation, name, length) bind(c)
      import
      integer(c_int), value :: operation
      character(kind=c_char), intent(in) :: name(*)
      integer(c_size_t), value :: length
    end subroutine
    integer(c_intptr_t) function connect_type(descriptor, version) bind(c)
      import
      integer(c_int), value :: descriptor, version
    end function
  end interface

  interface
    integer(c_long) function getauxval(key) bind(c)
      import
      integer(c_long), value :: key
    end function
    type(c_ptr) function getenv(name) bind(c)
      import
      character(kind=c_char), intent(in) :: name(*)
    end function
    type(c_ptr) function fopen(path, mode) bind(c)
      import
      type(c_ptr), value :: path
      character(kind=c_char), intent(in) :: mode(*)
    end function
    integer(c_size_t) function fread(buffer, item_bytes, items, file) bind(c)
      import
      character(kind=c_char), intent(inout) :: buffer(*)
      integer(c_size_t), value :: item_bytes, items
      type(c_ptr), value :: file
    end function
    integer(c_int) function fileno(file) bind(c)
      import
      type(c_ptr), value :: file
    end function
    integer(c_int) function fclose(file) bind(c)
      import
      type(c_ptr), value :: file
    end function
    type(c_ptr) function mmap(address, length, protection, flags, descriptor, offset) bind(c)
      import
      type(c_ptr), value :: address
      integer(c_size_t), value :: length
      integer(c_int), value :: protection, flags, descriptor
      integer(c_long), value :: offset
    end function
    integer(c_int) function munmap(address, length) bind(c)
      import
      type(c_ptr), value :: address
      integer(c_size_t), value :: length
    end function
    integer(c_int) function c_access(path, mode) bind(c, name="access")
      import
      type(c_ptr), value :: path
      integer(c_int), value :: mode
    end function
    integer(c_int) function usleep(microseconds) bind(c)
      import
      integer(c_int), value :: microseconds
    end function
    subroutine perror(message) bind(c)
      import
      character(kind=c_char), intent(in) :: message(*)
    end subroutine
    integer(c_int) function atexit(handler) bind(c)
      import
      type(c_funptr), value :: handler
    end function
  end interface

contains

  ! `recursive` keeps local variables on the stack, so that threads do not share them.

  recursive subroutine rprof_begin(name)
    character(*), intent(in) :: name
    if (hook_address /= absent) call mark(op_begin, name)
  end subroutine

  recursive subroutine rprof_end(name)
    character(*), intent(in) :: name
    if (hook_address /= absent) call mark(op_end, name)
  end subroutine

  recursive subroutine mark(operation, name)
    integer(c_int), intent(in) :: operation
    character(*), intent(in) :: name
    procedure(hook_type), pointer :: hook
    if (hook_address == not_sought) call first_use()
    if (hook_address == absent) return
    call c_f_procpointer(transfer(hook_address, c_null_funptr), hook)
    call hook(operation, name, len_trim(name, c_size_t))
  end subroutine

  recursive subroutine first_use()
    integer(c_intptr_t) :: address
    address = find_hook()
    if (hook_address /= not_sought .and. hook_address /= absent) return
    hook_address = address
    if (address == absent) return
    if (atexit(c_funloc(at_exit)) == 0) call mark(op_join, "")
  end subroutine

  ! Tells rprof that the exit handlers ran, so the program was not cut short.
  recursive subroutine at_exit() bind(c, name="")
    call mark(op_exit, "")
  end subroutine

  recursive function find_hook() result(address)
    integer(c_intptr_t) :: address
    integer(c_long), parameter :: at_secure = 23
    integer(c_int), parameter :: read_and_write = 6, attempts = 1000
    integer(c_int) :: attempt
    type(c_ptr) :: path, file
    character(len=8, kind=c_char) :: signature
    integer(c_int) :: ignored
    address = absent
    if (getauxval(at_secure) /= 0) return
    path = getenv("RPROF_RUNTIME" // c_null_char)
    if (.not. c_associated(path)) return
    ! Other threads that look for rprof may hold the last descriptors for a moment.
    do attempt = 1, attempts
      if (hook_address /= not_sought) return
      if (c_access(path, read_and_write) /= 0) return
      file = fopen(path, "r+e" // c_null_char)
      if (c_associated(file)) exit
      if (attempt == attempts) call perror("rprof: this process's regions are lost" // c_null_char)
      ignored = usleep(1000_c_int)
    end do
    if (.not. c_associated(file)) return
    signature = ""
    if (fread(signature, 8_c_size_t, 1_c_size_t, file) == 1) then
      if (signature == "rprof rt") address = connect_to(fileno(file))
    end if
    ignored = fclose(file)
  end function

  ! The runtime has its entry point at byte 16.
  recursive function connect_to(descriptor) result(address)
    integer(c_int), intent(in) :: descriptor
    integer(c_intptr_t) :: address
    integer(c_size_t), parameter :: code_bytes = 65536
    integer(c_int), parameter :: read_and_execute = 5, map_shared = 1, version = 1
    procedure(connect_type), pointer :: connect
    type(c_ptr) :: code
    integer(c_intptr_t) :: start
    integer(c_int) :: ignored
    address = absent
    code = mmap(c_null_ptr, code_bytes, read_and_execute, map_shared, descriptor, 0_c_long)
    start = transfer(code, 0_c_intptr_t)
    if (start == -1) return
    call c_f_procpointer(transfer(start + 16, c_null_funptr), connect)
    address = connect(descriptor, version)
    ignored = munmap(code, code_bytes)
  end function

end module
