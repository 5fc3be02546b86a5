//! How to get from a frame to its caller's, from a module's unwind table.

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, LittleEndian, RegisterRule, UnwindContext,
    UnwindSection, X86_64, constants,
};

use crate::elf::ModuleFile;

/// What the caller's stack pointer is an offset from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Base {
    /// The code has no unwind entry. Assembly and generated code often lack one.
    #[default]
    Unknown,
    Rsp,
    Rbp,
    /// It is stored at the offset from RBP, as in a function that aligns its stack.
    StoredByRbp,
    /// There is no caller to be found.
    End,
}

/// The return address is just below the caller's stack pointer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rule {
    pub base: Base,
    pub offset: i32,
    /// Where the caller's RBP is, from the caller's stack pointer. 0 if it is still in the register.
    pub saved_rbp: i32,
}

impl Rule {
    /// `address` is as the linker gave it.
    pub(crate) fn at(file: &ModuleFile, address: u64) -> Option<Self> {
        let section = file.eh_frame.as_ref()?;
        let (table, cie) = (
            EhFrame::new(&section.bytes, LittleEndian),
            EhFrame::cie_from_offset,
        );
        let mut bases = BaseAddresses::default().set_eh_frame(section.address);
        let entry = match &file.eh_frame_hdr {
            Some(header) => {
                bases = bases.set_eh_frame_hdr(header.address);
                let header = EhFrameHdr::new(&header.bytes, LittleEndian).parse(&bases, 8);
                let header = header.ok()?;
                header
                    .table()?
                    .fde_for_address(&table, &bases, address, cie)
            }
            None => table.fde_for_address(&bases, address, cie),
        };
        let (entry, mut context) = (entry.ok()?, UnwindContext::new());
        let row = entry.unwind_info_for_address(&table, &bases, &mut context, address);
        let row = row.ok()?;
        let (base, offset) = match *row.cfa() {
            _ if row.register(X86_64::RA) != Some(RegisterRule::Offset(-8)) => (Base::End, 0),
            CfaRule::RegisterAndOffset { register, offset } => match register {
                X86_64::RSP => (Base::Rsp, offset),
                X86_64::RBP => (Base::Rbp, offset),
                _ => (Base::Unknown, 0),
            },
            CfaRule::Expression(expression) => from_expression(&expression.get(&table).ok()?.0),
        };
        let saved_rbp = match row.register(X86_64::RBP) {
            Some(RegisterRule::Offset(offset)) => offset,
            _ => 0,
        };
        Some(Self {
            base,
            offset: offset.try_into().ok()?,
            saved_rbp: saved_rbp.try_into().ok()?,
        })
    }
}

/// Compilers write one kind of expression. Linkers write another, for code that calls nothing.
fn from_expression(bytes: &[u8]) -> (Base, i64) {
    const RBP_PLUS: u8 = constants::DW_OP_breg6.0;
    const LOAD: u8 = constants::DW_OP_deref.0;
    match *bytes {
        // One byte of signed LEB128.
        [RBP_PLUS, offset, LOAD] => (Base::StoredByRbp, i64::from((offset << 1) as i8 >> 1)),
        _ => (Base::Unknown, 0),
    }
}
