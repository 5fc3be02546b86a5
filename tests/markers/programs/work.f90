module exact
  use, intrinsic :: iso_c_binding
  implicit none
  interface
    subroutine work(flops) bind(c)
      import
      integer(c_long), value :: flops
    end subroutine
  end interface
end module
