package com.example.shop.cart;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;

import com.example.shop.Money;
import com.example.shop.catalog.Product;
import java.util.Map;
import org.junit.Test;

public class CartTest {
    private static final Product TEA = new Product("TEA-01", "Tea", new Money(980));

    private final Cart cart = new Cart();

    @Test
    public void addingAProductAgainRaisesItsQuantity() {
        cart.add(TEA, 1);
        cart.add(TEA, 2);
        assertEquals(Map.of(TEA, 3), cart.quantities());
        assertEquals(new Money(2940), cart.subtotal());
    }

    @Test
    public void refusesAQuantityOfZero() {
        assertThrows(IllegalArgumentException.class, () -> cart.add(TEA, 0));
    }
}
